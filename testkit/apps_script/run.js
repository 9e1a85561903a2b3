// Calls one function of an Apps Script in a fresh context, as Google does on each trigger.
// Reads {script, call, edit, state} on stdin, and writes {state, error} on stdout.
const fs = require('node:fs');
const vm = require('node:vm');
const { services, editEvent } = require('./google');

const { script, call, edit, state } = JSON.parse(fs.readFileSync(0, 'utf8'));
// Nothing that a killed script does afterwards counts, not even its `finally`.
let killed = null;
const onKill = () => (killed ??= JSON.stringify({ state, error: 'Exceeded maximum execution time' }));
const context = vm.createContext(services(state, onKill));
vm.runInContext(fs.readFileSync(script, 'utf8'), context, { filename: script });

let error = null;
try {
  context[call](edit ? editEvent(state, edit) : undefined);
} catch (thrown) {
  error = thrown.message;
}
process.stdout.write(killed ?? JSON.stringify({ state, error }));

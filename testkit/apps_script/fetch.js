// One HTTP request: UrlFetchApp's options on stdin, the answer on stdout.
const fs = require('node:fs');
const http = require('node:http');
const consumers = require('node:stream/consumers');

const { url, method, contentType, headers, payload } = JSON.parse(fs.readFileSync(0, 'utf8'));
const options = { method, headers: { 'Content-Type': contentType, ...headers }, agent: false };

http
  .request(url, options, async (response) => {
    const text = await consumers.text(response);
    console.log(JSON.stringify({ status: response.statusCode, location: response.headers.location, text }));
  })
  .end(payload);

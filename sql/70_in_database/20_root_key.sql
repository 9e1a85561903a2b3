-- Keeps the recorded root key if this server can read it. Otherwise uses, or makes, the one in
-- the data directory. Returns its path.
CREATE FUNCTION puller._find_root_key(p_recorded text, p_data_directory text) RETURNS text
LANGUAGE plpython3u AS $$
    import os, secrets

    path = p_recorded
    if not (path and os.access(path, os.R_OK)):
        path = os.path.join(p_data_directory, "puller.key")
    if not os.path.exists(path):
        draft = f"{path}.{os.getpid()}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(secrets.token_hex(32))
            file.flush()
            os.fsync(file.fileno())
        os.link(draft, path)
        os.unlink(draft)
    return path
$$;

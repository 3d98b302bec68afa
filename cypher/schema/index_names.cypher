// Ours or anyone's.
SHOW INDEXES YIELD name

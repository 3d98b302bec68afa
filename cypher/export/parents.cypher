// Each value that has a parent, with that parent.
MATCH (value:KgValue {load: $load})-[:PARENT {loaded: true}]->(parent:KgValue)
WHERE value.type IS NOT NULL AND value.id IS NOT NULL
RETURN collect([value.type, value.id, parent.type, parent.id]) AS rows

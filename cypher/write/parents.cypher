// Give values these parents, in the place of others of the same type.
UNWIND range(0, size($id) - 1) AS n
MATCH (value:KgValue {load: $load, type: $type[n], id: $id[n]})
USING INDEX SEEK value:KgValue(load, type, id)
CALL (value, n) {
  MATCH (value)-[edge:PARENT {loaded: true}]->(former:KgValue {type: $parent_type[n]})
  WHERE NOT former.id IN $parents[n]
  DELETE edge
}
UNWIND $parents[n] AS id
MATCH (parent:KgValue {load: $load, type: $parent_type[n], id: id})
USING INDEX SEEK parent:KgValue(load, type, id)
MERGE (value)-[:PARENT {loaded: true}]->(parent)

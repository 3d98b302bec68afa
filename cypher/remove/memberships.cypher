// Take items out of values, one after another, with the derived edges that those gave them. An edge
// that was added by hand has no `seq`, and stays. Returns the rows that went, and the values that
// no item has any more.
UNWIND range(0, size($item) - 1) AS n
CALL (n) {
  MATCH (item:KgItem {load: $load, id: $item[n]})
  USING INDEX SEEK item:KgItem(load, id)
  MATCH (item)-[own]->(value:KgValue)
  WHERE own.seq IS NOT NULL AND value.type = $type[n] AND value.id = $id[n]
  WITH item, own, value, COUNT { (value)<-[has]-(:KgItem) WHERE has.seq < own.seq } AS place
  SET value.paired = value.paired - CASE WHEN place < value.paired THEN 1 ELSE 0 END
  DELETE own
  WITH item, value
  CALL (item, value) {
    MATCH (item)-[edge:RELATED {derived: true, type: value.type, value: value.id}]-()
    DELETE edge
  }
  RETURN value
}
WITH collect(n) AS rows, collect(DISTINCT value) AS values
RETURN rows, [value IN values WHERE NOT EXISTS { (value)<--(:KgItem) } | elementId(value)] AS orphans

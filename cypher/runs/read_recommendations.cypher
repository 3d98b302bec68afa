// A user's top $k and attention in the published run, with the names of all that the reasons name.
// An edge that is deleted meanwhile comes back without some of its properties.
MATCH (dataset:KgDataset {name: $dataset})
MATCH (user:KgUser {load: dataset.load, id: $user})
RETURN COLLECT {
  MATCH (user)-[edge:RECOMMENDED {run: dataset.published}]->(item:KgItem)
  WHERE coalesce(user.stale <> dataset.published, true)
  WITH edge, item ORDER BY edge.rank LIMIT $k
  RETURN edge {.*, id: item.id, name: item.name, names: COLLECT {
    UNWIND range(0, coalesce(size(edge.reason_items), 0) - 1) AS n
    OPTIONAL MATCH (seen:KgItem {load: dataset.load, id: edge.reason_items[n]})
    OPTIONAL MATCH (value:KgValue {
      load: dataset.load, type: edge.reason_types[n], id: edge.reason_values[n]
    })
    RETURN [seen.name, value.name] ORDER BY n
  }}
} AS items, COLLECT {
  MATCH (user)-[edge:ATTENDS {run: dataset.published}]->(type:KgRelationType)
  RETURN [type.name, edge.weight] ORDER BY edge.weight DESC, type.name
} AS attention, head(COLLECT {
  MATCH (run:KgRun {load: dataset.load, key: dataset.published}) RETURN run.config
}) AS config

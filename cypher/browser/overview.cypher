// What a dataset holds, with its most popular items and its largest values of each type.
// Optional: dataset
WITH $dataset AS dataset
MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
CALL (d) {
  MATCH (user:KgUser {load: d.load})
  WHERE user.id IS NOT NULL
  WITH user ORDER BY size(user.history) DESC, user.id
  WITH collect(user.id) AS users, sum(size(user.history)) AS interactions
  UNWIND [['users', size(users), users[..3]], ['interactions', interactions, []]] AS row
  RETURN row[0] AS part, row[1] AS count, row[2] AS largest, [] AS paths

  UNION ALL
  MATCH (item:KgItem {load: d.load})
  WHERE item.id IS NOT NULL
  WITH item ORDER BY COUNT { (item)<-[:INTERACTED]-() } DESC, item.name
  WITH collect(item) AS items
  // The picture: the three most popular items, each with up to two values of each type.
  WITH items, COLLECT {
    UNWIND items[..3] AS item
    MATCH path = (item)-[has]->(value:KgValue)
    WITH item, value.type AS type, path ORDER BY has.seq
    WITH item, type, collect(path)[..2] AS paths
    UNWIND paths AS path
    RETURN path
  } AS drawn
  RETURN 'items' AS part, size(items) AS count, [item IN items[..3] | item.name] AS largest,
         items[..3] + drawn AS paths

  UNION ALL
  MATCH (value:KgValue {load: d.load})
  WHERE value.type IS NOT NULL AND value.id IS NOT NULL
  WITH value ORDER BY value.type, COUNT { (value)<--(:KgItem) } DESC, value.name
  RETURN 'values: ' + value.type AS part, count(*) AS count, collect(value.name)[..3] AS largest,
         [] AS paths

  UNION ALL
  MATCH (item:KgItem {load: d.load})
  WHERE item.id IS NOT NULL
  RETURN 'RELATED edges' AS part, sum(COUNT { (item)-[:RELATED]->() }) AS count, [] AS largest,
         [] AS paths
}
RETURN d.name AS dataset, d.published AS published, part, count, largest, paths

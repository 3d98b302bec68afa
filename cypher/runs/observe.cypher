// Make an item the latest in a user's history, creating the user if need be. A repeat joins the
// edge's events, and keeps its rating unless it brings one.
// $now is null in a dataset without times.
MATCH (dataset:KgDataset {name: $dataset})
MATCH (item:KgItem {load: $load, id: $item})
USING INDEX SEEK item:KgItem(load, id)
MERGE (user:KgUser {load: $load, id: $user})
WITH dataset, item, user, user.name IS NULL AS new
// A history can end in the future, by another machine's clock.
CALL (user) {
  OPTIONAL MATCH (user)-[earlier:INTERACTED]->(:KgItem)
  RETURN max(earlier.time) AS latest
}
WITH *, CASE WHEN latest > $now THEN latest ELSE coalesce($now, latest) END AS time
MERGE (user)-[edge:INTERACTED]->(item)
ON CREATE SET edge.count = 1
ON MATCH SET
  edge.times = [each IN coalesce(edge.times, [edge.time]) + [time] | coalesce(toFloat(each), NaN)],
  edge.ratings = [each IN coalesce(edge.ratings, [edge.rating]) + [$rating] |
    coalesce(toFloat(each), NaN)],
  edge.amounts = coalesce(edge.amounts, [toFloat(coalesce(edge.count, 1))]) + [1.0],
  edge.seqs = coalesce(edge.seqs, [coalesce(edge.seq, -1)]) + [$seq],
  edge.count = coalesce(edge.count, 1) + 1
SET edge.rating = coalesce($rating, edge.rating), edge.time = time,
    edge.seq = $seq, edge.observed = true,
    user.name = coalesce(user.name, $user), user.observed = $seq,
    dataset.next_interaction = $seq + 1, dataset.observed = true, dataset.format = $format
SET user:$($labels)
RETURN new

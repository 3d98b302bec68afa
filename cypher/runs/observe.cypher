// Store events one after another, creating their users if need be. One without a time is its user's
// latest. A repeat joins the edge's events in the order of time. The latest rating stands.
// $now is null in a dataset without times. $stale names the run that now owes the users new lists.
UNWIND $events AS event
CALL (event) {
  MATCH (item:KgItem {load: $load, id: event.item})
  USING INDEX SEEK item:KgItem(load, id)
  MERGE (user:KgUser {load: $load, id: event.user})
  // A history can end in the future, by another machine's clock.
  WITH item, user
  CALL (user, event) {
    WITH user WHERE event.time IS NULL
    MATCH (user)-[earlier:INTERACTED]->(:KgItem)
    RETURN max(earlier.time) AS latest
  }
  WITH item, user, user.name IS NULL AS new, latest
  OPTIONAL MATCH (user)-[known:INTERACTED]->(item)
  WITH item, user, new, latest, head(collect(known)) AS known
  WITH item, user, new, known,
       coalesce(event.time, CASE WHEN latest > $now THEN latest END, $now, latest) AS time
  SET user.name = coalesce(user.name, event.user), user.observed = event.seq, user.stale = $stale
  SET user:$($labels)
  FOREACH (_ IN CASE WHEN known IS NULL THEN [1] ELSE [] END |
    CREATE (user)-[:INTERACTED {
      rating: event.rating, time: time, seq: event.seq, count: event.amount, kind: event.kind,
      observed: true, ids: CASE WHEN event.id IS NOT NULL THEN [event.id] END
    }]->(item)
  )
  WITH new, known, time
  CALL (known, event, time) {
    WITH known AS edge WHERE edge IS NOT NULL
    WITH edge,
         coalesce(edge.times, [edge.time]) + [time] AS times,
         coalesce(edge.ratings, [edge.rating]) + [event.rating] AS ratings,
         coalesce(edge.amounts, [coalesce(edge.count, 1)]) + [event.amount] AS amounts,
         coalesce(edge.seqs, [coalesce(edge.seq, -1)]) + [event.seq] AS seqs,
         coalesce(edge.kinds, [each IN coalesce(edge.times, [0]) | edge.kind]) + [event.kind] AS kinds
    WITH *, size(times) - 1 AS own, size([each IN times WHERE each > time]) AS later
    WITH *, range(0, own - later - 1) + [own] + range(own - later, own - 1) AS places
    SET edge.times = [n IN places | coalesce(toFloat(times[n]), NaN)],
        edge.ratings = [n IN places | coalesce(toFloat(ratings[n]), NaN)],
        edge.amounts = [n IN places | toFloat(amounts[n])],
        edge.seqs = [n IN places | seqs[n]],
        edge.kinds = CASE WHEN event.kind IS NOT NULL THEN [n IN places | coalesce(kinds[n], '')] END,
        edge.rating = last([n IN places WHERE NOT isNaN(ratings[n]) | ratings[n]]),
        edge.count = coalesce(edge.count, 1) + event.amount, edge.observed = true,
        edge.ids = coalesce(coalesce(edge.ids, []) + event.id, edge.ids)
    WITH edge WHERE later = 0
    SET edge.time = time, edge.seq = event.seq, edge.kind = event.kind
  }
  RETURN new
}
RETURN collect(CASE WHEN new THEN event.user END) AS new_users

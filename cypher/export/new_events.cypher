// The events with a `seq` from $since up to $until, each with what a trend needs to know: whether
// its user had been there, and had taken its item, more than $gap seconds before, and whether it is
// of the kind $goal.
// $users is null, or holds all who have such an event.
CALL () {
  WITH $users AS users WHERE users IS NULL
  MATCH (user:KgUser {load: $load}) WHERE user.seq >= $since RETURN user
  UNION ALL
  UNWIND $users AS id
  MATCH (user:KgUser {load: $load, id: id}) RETURN user
}
CALL (user) {
  MATCH (user)-[edge:INTERACTED]->(:KgItem)
  RETURN min(coalesce(edge.times[0], edge.time)) AS arrival
}
MATCH (user)-[edge:INTERACTED]->(item:KgItem)
WITH arrival, item, coalesce(edge.seqs, [edge.seq]) AS seqs,
     coalesce(edge.times, [edge.time]) AS times, coalesce(edge.ratings, [edge.rating]) AS ratings,
     [kind IN coalesce(edge.kinds, [time IN coalesce(edge.times, [0]) | coalesce(edge.kind, '')])
      | kind IN ['', $goal]] AS taken
UNWIND [n IN range(0, size(seqs) - 1) WHERE $since <= seqs[n] < $until] AS n
RETURN collect(item.id) AS item, collect(coalesce(times[n], NaN)) AS time,
       collect(coalesce(ratings[n], NaN)) AS rating,
       collect(coalesce(times[n] - arrival > $gap, false)) AS returning,
       collect(coalesce(any(m IN range(0, n) WHERE taken[m] AND times[n] - times[m] > $gap), false))
         AS repeat,
       collect(taken[n]) AS taken

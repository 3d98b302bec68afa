// Store these users' item ids, oldest first, their number of repeats, and their latest `seq`.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
CALL (user) {
  MATCH (user)-[edge:INTERACTED]->(item:KgItem)
  WITH item, edge ORDER BY <<history_order>>
  RETURN collect(item.id) AS history, sum(size(edge.times) - 1) AS repeats,
         max(reduce(last = edge.seq, seq IN coalesce(edge.seqs, []) |
           CASE WHEN seq > last THEN seq ELSE last END)) AS seq
}
SET user.history = history, user.repeats = nullIf(repeats, 0), user.seq = seq

// The pairs of a user and an item that have events with a `seq` from $since on, and how many.
MATCH (user:KgUser {load: $load})
WHERE user.id IS NOT NULL AND user.seq >= $since
MATCH (user)-[edge:INTERACTED]->(item:KgItem)
WITH user, item, size([seq IN coalesce(edge.seqs, [edge.seq]) WHERE seq >= $since]) AS events
WHERE events > 0
RETURN collect(user.id) AS user, collect(item.id) AS item, collect(events) AS events

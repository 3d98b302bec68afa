// Of these pairs of a user and an item, those that have an interaction.
UNWIND $pairs AS pair
MATCH (user:KgUser {load: $load, id: pair[0]})
USING INDEX SEEK user:KgUser(load, id)
MATCH (user)-[edge:INTERACTED]->(:KgItem {id: pair[1]})
RETURN collect(DISTINCT pair) AS pairs

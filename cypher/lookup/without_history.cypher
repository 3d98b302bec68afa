// Those of these users who have no interaction.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
WHERE NOT EXISTS { (user)-[:INTERACTED]->() }
RETURN collect(id) AS users

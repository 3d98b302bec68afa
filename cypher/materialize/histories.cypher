// Store these users' item ids, oldest first.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
SET user.history = COLLECT {
  MATCH (user)-[edge:INTERACTED]->(item:KgItem)
  RETURN item.id ORDER BY <<history_order>>
}

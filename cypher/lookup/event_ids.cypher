// Of these events, each a user, an item and an id, those that are stored.
UNWIND $events AS event
MATCH (user:KgUser {load: $load, id: event[0]})
USING INDEX SEEK user:KgUser(load, id)
MATCH (item:KgItem {load: $load, id: event[1]})
USING INDEX SEEK item:KgItem(load, id)
MATCH (user)-[edge:INTERACTED]->(item)
WHERE event[2] IN edge.ids
RETURN collect(event) AS events

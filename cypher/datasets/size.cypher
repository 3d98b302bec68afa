// The numbers of users, items, interactions and events of a load.
MATCH (user:KgUser {load: $load})
WHERE user.id IS NOT NULL
WITH count(user) AS users, sum(COUNT { (user)-[:INTERACTED]->() }) AS interactions,
     sum(user.repeats) AS repeats
RETURN users, COUNT { (item:KgItem {load: $load}) WHERE item.id IS NOT NULL } AS items,
       interactions, interactions + repeats AS events

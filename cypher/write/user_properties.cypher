// Set properties of users. Each change is an id and a map, so no name is part of the statement.
UNWIND $changes AS change
MATCH (user:KgUser {load: $load, id: change[0]})
USING INDEX SEEK user:KgUser(load, id)
SET user += change[1]

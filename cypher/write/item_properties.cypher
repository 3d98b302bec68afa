// Set properties of items. Each change is an id and a map, so no name is part of the statement.
UNWIND $changes AS change
MATCH (item:KgItem {load: $load, id: change[0]})
USING INDEX SEEK item:KgItem(load, id)
SET item += change[1]

// For each item, its id and then the properties in $names.
MATCH (item:KgItem {load: $load})
WHERE item.id IS NOT NULL
RETURN collect([item.id] + [name IN $names | item[name]]) AS rows

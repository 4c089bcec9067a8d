select schema, "table", name, "primary", "unique", valid, definition from listed_index

SETTING("gridengine.resources", lists, "a name in double quotes, or a list of names")

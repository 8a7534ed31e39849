SETTING("condor.next_wrapper", lists, "a path in double quotes, or a list of a path and its arguments")

beside: script

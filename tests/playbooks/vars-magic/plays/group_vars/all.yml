beside: import

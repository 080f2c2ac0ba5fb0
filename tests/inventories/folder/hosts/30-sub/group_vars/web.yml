unread: 1

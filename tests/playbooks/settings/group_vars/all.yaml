unread: true

file: unread

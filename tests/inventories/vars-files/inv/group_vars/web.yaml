second: unread

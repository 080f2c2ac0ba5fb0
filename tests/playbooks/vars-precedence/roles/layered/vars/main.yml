{l8: role, l9: role, __private: [a]}

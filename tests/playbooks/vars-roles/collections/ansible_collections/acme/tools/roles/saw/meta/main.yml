dependencies: [blade]

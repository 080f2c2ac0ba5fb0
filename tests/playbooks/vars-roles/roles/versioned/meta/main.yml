dependencies:
  - {src: "https://example.com/shelved.git", scm: git, version: v1}

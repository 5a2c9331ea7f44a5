- id: ownenv-check
  name: ownenv check
  description: This worktree owns a sound environment
  entry: ownenv check .
  language: system
  pass_filenames: false
  always_run: true

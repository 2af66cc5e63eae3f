- id: testset-dodging
  name: testset dodging
  description: Stops a commit that weakens the tests.
  entry: testset dodging diff --staged --no-record
  language: python
  pass_filenames: false
  # A commit that only deletes a test has no files for pre-commit to match.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"

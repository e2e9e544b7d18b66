# Deployments that take any repository: prefect deploy --all
# They need the work pool `epcv`, which `epcv worker --pool epcv` makes. docs/team.md has the rest.
# `epcv deploy` makes the same four for one repository, with its own pool and secrets.
name: epcv

# Nothing is built or pulled: workers have epcv installed, and each run clones the repository that it works on.
build: null
push: null
pull: []

definitions:
  pool: &pool
    name: epcv

deployments:
  - name: any-repository
    entrypoint: epcv.flows.deployed.change
    tags: [epcv]
    work_pool: *pool

  - name: any-repository
    entrypoint: epcv.flows.deployed.batch
    tags: [epcv]
    work_pool: *pool

  - name: any-repository
    entrypoint: epcv.flows.watch_deployed.watch
    tags: [epcv]
    work_pool: *pool

  - name: any-repository
    entrypoint: epcv.flows.nightly.nightly
    tags: [epcv]
    work_pool: *pool
    parameters:
      # Git URLs, or names of EPCV Repository blocks.
      repositories: []
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

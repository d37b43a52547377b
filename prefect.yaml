# Set TABWRIGHT_PROJECT to this folder for the worker. See docs/schedule.md.
name: tabwright

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $TABWRIGHT_PROJECT }}"

definitions:
  job: &job
    work_pool: {name: tabwright}
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}

deployments:
  - <<: *job
    name: nightly
    entrypoint: flows/jobs.py:extraction
    schedules: [{cron: "0 2 * * *", timezone: UTC}]
    parameters:
      sources: [datasets/workshops/docs]
      schema_file: datasets/workshops/schema.json
      db: workshops.duckdb

  - <<: *job
    name: weekly
    entrypoint: flows/jobs.py:evaluation
    schedules: [{cron: "0 4 * * 0", timezone: UTC}]
    parameters:
      dataset: datasets/workshops

  - <<: *job
    name: on-demand
    entrypoint: flows/jobs.py:optimization
    parameters:
      dataset: datasets/workshops
      out: modules/workshops-next

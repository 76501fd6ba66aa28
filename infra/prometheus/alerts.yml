# Every orchestrator reports the same levels, hence `max`.
groups:
  - name: rienda
    rules:
      - alert: EffectInDoubt
        expr: max(rienda_effects_in_doubt) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: An effect may or may not have happened. Check the outside system, then run `rienda effects resolve`.
      - alert: OldApproval
        expr: max(rienda_approvals_oldest_age_seconds) > 14400
        labels: { severity: warning }
        annotations:
          summary: An approval has waited for more than four hours.
      - alert: PoolWithoutWorker
        expr: max by (pool) (rienda_pool_has_worker) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The pool {{ $labels.pool }} has no tool worker.
      - alert: LongPause
        expr: max(rienda_pauses) > 0
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: Effects have been paused for four hours. `rienda pauses` says by whom, and why.
      - alert: PoliciesDiffer
        expr: max(rienda_policy_versions) > 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Tool workers apply different policies. Give them all the same policy.yaml, and check with `rienda policy status`.
      - alert: DeliveriesFail
        expr: >-
          sum by (target) (increase(rienda_deliveries_total{outcome!="delivered"}[2h])) > 0
          unless sum by (target) (increase(rienda_deliveries_total{outcome="delivered"}[2h])) > 0
          unless sum by (target) (rienda_deliveries_total{outcome="delivered"} unless rienda_deliveries_total offset 2h)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Nothing has reached {{ $labels.target }} in two hours of attempts. Deliveries are given up after a day; see `rienda deliveries`.
      - alert: NoLevelsReported
        expr: absent(rienda_effects_in_doubt)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No orchestrator is reporting, so the other alerts cannot fire.

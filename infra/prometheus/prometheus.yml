global: { scrape_interval: 15s, evaluation_interval: 15s }
rule_files: [alerts.yml]
scrape_configs:
  - job_name: rienda
    # Compose gives a service's name one address for each of its replicas.
    dns_sd_configs:
      - { names: [api, orchestrator, tool-worker, approvals], type: A, port: 9464, refresh_interval: 15s }
    relabel_configs:
      - { source_labels: [__meta_dns_name], target_label: service }

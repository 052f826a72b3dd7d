global:
  scrape_interval: 30s

rule_files: [reelq-alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["127.0.0.1:9093"]}]

scrape_configs:
  - job_name: reelq
    authorization: {credentials_file: reelq-key}
    static_configs: [{targets: ["127.0.0.1:8080"]}]

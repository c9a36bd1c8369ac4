# How many messages of a topic a consumer group has yet to read, from kafka_exporter.
apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: http://prometheus.monitoring:9090
metrics:
  - name: kafka-lag
    prometheus:
      # The exporter reports -1 for a partition without a committed offset. Each of its replicas
      # reports every partition, so a plain sum would count them twice.
      query: >-
        sum(max by (partition) (kafka_consumergroup_lag{consumergroup="<<group>>", topic="<<topic>>"} >= 0))
    # A group without offsets has no series. That is no lag only while the topic holds no message.
    onEmpty: zero
    zeroIf: >-
      sum(kafka_topic_partition_current_offset{topic="<<topic>>"}
      - kafka_topic_partition_oldest_offset{topic="<<topic>>"}) == 0

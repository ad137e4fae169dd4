package metrics

import (
	"strconv"

	"github.com/logchute/logchute/broker"
)

func (s scrape) broker(stats broker.Stats) {
	s.flag("broker_controller", stats.Controller, "Whether this node is the controller.")
	s.gauge("broker_connections", float64(stats.Connections), "Clients connected.")
	s.gauge("broker_under_replicated_partitions", float64(stats.UnderReplicated), "Partitions led here that have a replica out of sync.")
	s.gauge("broker_under_min_isr_partitions", float64(stats.UnderMinISR), "Partitions led here that refuse acks=all.")
	s.gauge("broker_offline_replicas", float64(stats.OfflineReplicas), "Replicas here that cannot be used.")
	s.gauge("cluster_brokers", float64(stats.Brokers), "Brokers in service.")
	s.gauge("cluster_offline_partitions", float64(stats.OfflinePartitions), "Partitions with no leader.")
	for cause, count := range stats.Refusals {
		s.with("cause", cause).counter("broker_refusals_total", count, "Connections and requests turned away.")
	}
	for _, topic := range stats.Topics {
		s := s.with("topic", topic.Name)
		s.counter("topic_produced_records_total", topic.RecordsIn, "Records that producers gave this broker.")
		s.counter("topic_produced_bytes_total", topic.BytesIn, "Bytes that producers gave this broker, as stored.")
		s.counter("topic_fetched_records_total", topic.RecordsOut, "Offsets that consumers fetched from this broker.")
		s.counter("topic_fetched_bytes_total", topic.BytesOut, "Bytes that consumers fetched from this broker, as stored.")
		for _, p := range topic.Partitions {
			s.with("partition", strconv.Itoa(int(p.Index))).partition(p, p.Leader == stats.NodeID)
		}
	}
}

func (s scrape) partition(p broker.PartitionStats, leads bool) {
	s.flag("partition_leader", leads, "Whether this broker leads the partition.")
	s.gauge("partition_replicas", float64(len(p.Replicas)), "Replicas that the partition has.")
	s.gauge("partition_in_sync_replicas", float64(len(p.ISR)), "Replicas in the partition's ISR.")
	if p.Online {
		s.gauge("partition_start_offset", float64(p.StartOffset), "First offset of this broker's replica.")
		s.gauge("partition_high_watermark", float64(p.HighWatermark), "Offset up to which this broker knows the partition to be replicated.")
		s.gauge("partition_size_bytes", float64(p.Size), "Size of this broker's replica.")
	}
}

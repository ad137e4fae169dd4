package broker_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/broker"
)

func ExampleStart() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "logchute")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	b, err := broker.Start(ctx, broker.Config{DataDir: dir, Listen: "127.0.0.1:0"})
	if err != nil {
		log.Panic(err)
	}
	defer b.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.AllowAutoTopicCreation())
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).First()
	fmt.Println(record.Offset, err)
	// Output: 0 <nil>
}

// Command colinmarc drives colinmarc/hdfs, an HDFS client in Go that shares no code with Howdah or Hadoop.
// It retries nothing, so a close fails unless its first `complete` succeeds.
//
// Usage:
//
//	colinmarc ADDRESS put LOCAL_DIR DIR
//	colinmarc ADDRESS append LOCAL_DIR DIR
//	colinmarc ADDRESS get DIR LOCAL_DIR
package main

import (
	"log"
	"os"
	"path"

	"github.com/colinmarc/hdfs/v2"
)

const (
	replicas   = 3
	blockBytes = 1 << 20
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: colinmarc ADDRESS put|append|get FROM TO")
	}
	client, from, to := must(hdfs.New(os.Args[1])), os.Args[3], os.Args[4]
	switch os.Args[2] {
	case "put":
		check(client.MkdirAll(to, 0o755))
		send(from, to, func(name string) (*hdfs.FileWriter, error) {
			return client.CreateFile(name, replicas, blockBytes, 0o644)
		})
	case "append":
		send(from, to, client.Append)
	case "get":
		check(os.Mkdir(to, 0o755))
		for _, entry := range must(client.ReadDir(from)) {
			check(client.CopyToLocal(path.Join(from, entry.Name()), path.Join(to, entry.Name())))
		}
	default:
		log.Fatalf("unknown action %q", os.Args[2])
	}
}

func send(localDir, dir string, open func(string) (*hdfs.FileWriter, error)) {
	for _, entry := range must(os.ReadDir(localDir)) {
		writer := must(open(path.Join(dir, entry.Name())))
		must(writer.Write(must(os.ReadFile(path.Join(localDir, entry.Name())))))
		check(writer.Close())
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

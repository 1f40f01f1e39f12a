package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/tend/tend/deploy/repository"

	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/resources"
)

const (
	uploadFiles    = 300
	uploadFileSize = 5 << 20 / uploadFiles

	uploadProgram = `
resource "file" "it" {
  for_each = fileset("files", "*")
  path     = "/etc/example/${each.key}"
  source   = "files/${each.key}"
}`
)

// upload stages a program and stores its files, as tend deploy does, and then again after an edit.
func (b *bench) upload() {
	dir, files := b.tempDir("upload-"), b.scaled(uploadFiles)
	writeFile(filepath.Join(dir, "main.hcl"), uploadProgram)
	for i := range files {
		writeSettings(dir, i, "")
	}
	chunkStore := repository.Repository{Store: b.startEtcd().store, Deployment: "bench"}
	b.table(fmt.Sprintf("Staging and uploading a deployment of %d files", files), "Revision", "Staging", "Upload", "Chunks", "Bytes", "Resources to change")
	first, _ := b.uploadRevision("The first", chunkStore, dir, stage.Staged{})
	writeSettings(dir, files/2, "one = more\n")
	_, chunks := b.uploadRevision("With one more line", chunkStore, dir, first)
	b.target("A one-line change to a deployment", fmt.Sprint("chunks uploaded: ", chunks), "one chunk", chunks == 1)
}

func (b *bench) uploadRevision(name string, chunkStore repository.Repository, dir string, previous stage.Staged) (_ stage.Staged, chunks int) {
	began := time.Now()
	result := must(stage.Stage(b.ctx, stage.Options{Path: dir, Kinds: resources.All(), Previous: previous}))
	steps, staging := stage.Steps(previous, result.Staged), time.Since(began)
	upload := must(chunkStore.Put(b.ctx, result.Manifest, result.Chunks))
	changes := len(stage.Addresses(steps, stage.Add)) + len(stage.Addresses(steps, stage.Modify))
	b.row(name, duration(staging), duration(time.Since(began)-staging), upload.Chunks, thousands(upload.Bytes), changes)
	return result.Staged, upload.Chunks
}

func writeSettings(dir string, number int, firstLine string) {
	text := []byte(firstLine)
	for r := rand.New(rand.NewPCG(uint64(number), 0)); len(text) < len(firstLine)+uploadFileSize; {
		text = fmt.Appendf(text, "setting_%x = %d\n", r.Uint64(), r.Uint64())
	}
	writeFile(filepath.Join(dir, "files", fmt.Sprint(number)), string(text))
}

package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tend/tend/bench/internal/workload"
)

const programFile = "program/main.hcl"

var floor = tool{name: "floor", configure: func(s *site) {
	size := strconv.Itoa(s.size())
	s.apply, s.watch = []string{s.bench.floor, "apply", s.root, size}, []string{s.bench.floor, "run", s.root, size}
}}

// The ways to write W(N) for tend.
var (
	counted  = tendTool("count", countedProgram)
	forEach  = tendTool("for_each", forEachProgram)
	literal  = tendTool("literal blocks", literalProgram)
	notified = tendTool("count, with a refresh owed", notifiedProgram)
)

// The shapes whose cost might grow faster than their size.
var (
	dependsOnChain = shape("a depends_on chain", dependsOnChainProgram)
	outputChain    = shape("a chain of outputs", outputChainProgram)
	fanIn          = shape("a fan-in", fanInProgram)
	lookupInEach   = shape("a lookup in each instance", lookupProgram)
	blockEdge      = shape("an edge between two for_each blocks", blockEdgeProgram)
	inModules      = shape("a module for each file", modulesProgram)
	flat           = shape("the same files, flat", countedProgram)
)

// A program returns the text of its main file, and writes any others.
type program func(*site) string

func tendTool(name string, generate program) tool {
	return tool{name: "tend, " + name, configure: func(s *site) {
		arguments := []string{"--state-dir", s.path("state"), s.path("program")}
		s.apply = append([]string{s.bench.tend, "apply"}, arguments...)
		s.watch = append([]string{s.bench.tend, "run", "--json"}, arguments...)
		s.write(programFile, generate(s))
	}}
}

func shape(name string, generate program) tool {
	t := tendTool(name, generate)
	t.seeded = true
	return t
}

// resource writes a block of W(N), with its mode after the other arguments.
func resource(kind, name string, arguments ...string) string {
	mode := workload.FileMode
	if kind == "directory" {
		mode = workload.DirectoryMode
	}
	return fmt.Sprintf("resource %q %q {\n  %s\n  mode = \"%04o\"\n}\n\n", kind, name, strings.Join(arguments, "\n  "), mode)
}

func countedDirectories(s *site) string {
	return resource("directory", "d", fmt.Sprint("count = ", s.directories()), `path = "`+s.root+`/d${count.index}"`)
}

// countedArguments spell W(N)'s paths and contents in terms of count.index.
func countedArguments(s *site) []string {
	return []string{
		fmt.Sprint("count = ", s.size()),
		fmt.Sprintf(`path = "%s/d${floor(count.index / %d)}/f${count.index}"`, s.root, workload.PerDirectory),
		`content = "line ${count.index}\n"`,
	}
}

func countedProgram(s *site) string {
	return countedDirectories(s) + resource("file", "f", countedArguments(s)...)
}

func notifiedProgram(s *site) string {
	return countedProgram(s) + "resource \"value\" \"reload\" {\n  refresh_on = [file.f]\n}\n"
}

func modulesProgram(s *site) string {
	call := "module \"m\" {\n  source = \"./unit\"\n  " + strings.Join(countedArguments(s), "\n  ") + "\n}\n"
	unit := "variable \"path\" {\n  type = string\n}\n\nvariable \"content\" {\n  type = string\n}\n\n" +
		resource("file", "f", "path = var.path", "content = var.content")
	s.write("program/unit/main.hcl", unit)
	return countedDirectories(s) + call
}

// mappedFiles writes a block over a local map, from path to content, of the files
// from first to end.
func mappedFiles(s *site, name string, first, end int, arguments ...string) string {
	files := map[string]string{}
	for i := first; i < end; i++ {
		files[workload.File(i)] = s.contents[i]
	}
	s.write("program/"+name+".json", string(must(json.Marshal(files))))
	locals := fmt.Sprintf("locals {\n  %s = jsondecode(file(\"%[1]s.json\"))\n}\n\n", name)
	arguments = append([]string{"for_each = local." + name, `path = "` + s.root + `/${each.key}"`}, arguments...)
	return locals + resource("file", name, arguments...)
}

func forEachProgram(s *site) string {
	return countedDirectories(s) + mappedFiles(s, "files", 0, s.size(), "content = each.value")
}

func lookupProgram(s *site) string {
	return countedDirectories(s) + mappedFiles(s, "files", 0, s.size(), `content = lookup(local.files, each.key, "")`)
}

func blockEdgeProgram(s *site) string {
	half := s.size() / 2
	early := mappedFiles(s, "early", 0, half, "content = each.value")
	late := mappedFiles(s, "late", half, s.size(), "content = each.value", "depends_on = [file.early]")
	return countedDirectories(s) + early + late
}

// literalBlocks writes a block for each directory and file. The arguments, less
// path and mode, are those that the function gives.
func literalBlocks(s *site, arguments func(i int) string) string {
	var text strings.Builder
	for d := range s.directories() {
		text.WriteString(resource("directory", workload.Directory(d), fmt.Sprintf("path = %q", s.directory(d))))
	}
	for i := range s.size() {
		text.WriteString(resource("file", fmt.Sprint("f", i), fmt.Sprintf("path = %q", s.file(i)), arguments(i)))
	}
	return text.String()
}

func (s *site) contentArgument(i int) string { return fmt.Sprintf("content = %q", s.contents[i]) }

func literalProgram(s *site) string { return literalBlocks(s, s.contentArgument) }

func dependsOnChainProgram(s *site) string {
	return literalBlocks(s, func(i int) string {
		if i == 0 {
			return s.contentArgument(i)
		}
		return fmt.Sprintf("%s\n  depends_on = [file.f%d]", s.contentArgument(i), i-1)
	})
}

func fanInProgram(s *site) string {
	var others strings.Builder
	return literalBlocks(s, func(i int) string {
		if i < s.size()-1 {
			fmt.Fprintf(&others, "    file.f%d,\n", i)
			return s.contentArgument(i)
		}
		return fmt.Sprintf("%s\n  depends_on = [\n%s  ]", s.contentArgument(i), &others)
	})
}

// outputChainProgram also changes the contents that the site's tree should have.
func outputChainProgram(s *site) string {
	return literalBlocks(s, func(i int) string {
		if i == 0 {
			return s.contentArgument(i)
		}
		s.contents[i] = fmt.Sprintf("%x\n", sha256.Sum256([]byte(s.contents[i-1])))
		return fmt.Sprintf(`content = "${file.f%d.sha256}\n"`, i-1)
	})
}

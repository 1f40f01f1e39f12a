// Headerlint reports the statements in if and switch headers that are there for their
// effect. A header may only give values to variables that its condition then tests.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
)

func main() {
	files, status := token.NewFileSet(), 0
	for _, name := range os.Args[1:] {
		file, err := parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
		if err != nil {
			fmt.Println(err)
			os.Exit(2)
		}
		for _, statement := range hiddenEffects(file) {
			fmt.Printf("%s: give this statement a line of its own\n", files.Position(statement.Pos()))
			status = 1
		}
	}
	os.Exit(status)
}

func hiddenEffects(file *ast.File) (found []ast.Stmt) {
	for node := range ast.Preorder(file) {
		header, tests := headerOf(node)
		if header != nil && !feeds(header, tests) {
			found = append(found, header)
		}
	}
	return found
}

func headerOf(node ast.Node) (header ast.Stmt, tests []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			tests = append(tests, node.Tag)
		}
		for _, clause := range node.Body.List {
			for _, test := range clause.(*ast.CaseClause).List {
				tests = append(tests, test)
			}
		}
		return node.Init, tests
	}
	return nil, nil
}

// feeds reports whether a header only sets variables for the tests. It may also declare
// others, or take a call's other results.
func feeds(header ast.Stmt, tests []ast.Node) bool {
	assignment, ok := header.(*ast.AssignStmt)
	if !ok || assignment.Tok != token.DEFINE && assignment.Tok != token.ASSIGN {
		return false
	}
	tested := 0
	for _, target := range assignment.Lhs {
		variable, ok := target.(*ast.Ident)
		if !ok {
			return false
		}
		if mentions(tests, variable.Name) {
			tested++
		}
	}
	return tested >= len(assignment.Rhs) || tested > 0 && assignment.Tok == token.DEFINE
}

func mentions(tests []ast.Node, name string) bool {
	for _, test := range tests {
		for node := range ast.Preorder(test) {
			if ident, ok := node.(*ast.Ident); ok && ident.Name == name {
				return true
			}
		}
	}
	return false
}

// Package combine holds the campaign of resources that meet: random programs from the
// kinds that touch files, on overlapping paths and through links, over a tree that has
// content. Each goes through several versions, with kills, prunes and failing verifies.
// The oracle reads only the tree and what tend prints, and shares no code with the engine.
package combine

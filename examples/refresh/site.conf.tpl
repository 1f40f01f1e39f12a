server ${name} {
  listen ${port};
  workers ${workers};
}

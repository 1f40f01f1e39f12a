server ${name} {
  listen ${settings.port};
%{ if settings.admin ~}
  password_file ${name}.password;
%{ endif ~}
}

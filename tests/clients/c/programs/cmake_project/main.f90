! Usage: fortran URL. Prints the first value of seed 1.
program print_first_value
  use gaussstream
  implicit none
  character(1024) :: url
  type(gs_stream) :: stream
  double precision :: first_value

  call get_command_argument(1, url)
  stream = gs_open(url, '{"seed": 1}')
  if (gs_read(stream, first_value) == GS_OK) print "(es25.17)", first_value
end program

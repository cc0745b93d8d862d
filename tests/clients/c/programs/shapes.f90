! Usage: shapes URL FIELDS EXTENT... Reads into an array with 2 to 4 extents, in the stream's precision.
! Prints the status, the position and the error on one line, and then the array in element order.
program read_shape
  use, intrinsic :: iso_fortran_env
  use gaussstream
  implicit none
  call read_array()

contains

  subroutine read_array()
    character(1024) :: url, fields, argument
    real(real64), allocatable :: doubles(:, :, :, :)
    real(real32), allocatable :: floats(:, :, :, :)
    type(gs_stream) :: stream
    integer :: extents(4), array_rank, axis, status

    call get_command_argument(1, url)
    call get_command_argument(2, fields)
    array_rank = command_argument_count() - 2
    extents = 1
    do axis = 1, array_rank
      call get_command_argument(axis + 2, argument)
      read (argument, *) extents(axis)
    end do
    allocate (doubles(extents(1), extents(2), extents(3), extents(4)), source=0.0_real64)
    allocate (floats(extents(1), extents(2), extents(3), extents(4)), source=0.0_real32)

    stream = gs_open(url, fields)
    if (gs_value_size(stream) == 4) then
      if (array_rank /= 2) error stop "a float32 array must have rank 2"
      status = gs_read(stream, floats(:, :, 1, 1))
      doubles = floats
    else if (array_rank == 2) then
      status = gs_read(stream, doubles(:, :, 1, 1))
    else if (array_rank == 3) then
      status = gs_read(stream, doubles(:, :, :, 1))
    else
      status = gs_read(stream, doubles)
    end if
    if (status /= gs_status(stream)) error stop "gs_status differs from the result of gs_read"
    print "(i0, 1x, i0, 1x, a)", status, gs_position(stream), gs_error(stream)
    print "(*(es25.17))", doubles
    call gs_close(stream)
  end subroutine

end program

! Calls the Fortran module for each command on standard input. tests/support/c_clients.py describes the commands.
program driver
  use, intrinsic :: iso_fortran_env
  use gaussstream
  implicit none
  call run_commands()

contains

  subroutine run_commands()
    character(1024) :: url, name, text
    character(:), allocatable :: fields
    ! An unallocated variable is passed as an absent argument.
    character(1024), allocatable :: token, ca
    logical, allocatable :: allow_plaintext
    real, allocatable :: timeout, retry_for
    real(real64), allocatable :: doubles(:, :)
    real(real32), allocatable :: floats(:)
    type(gs_stream) :: stream
    integer(int64) :: argument, file_size
    integer :: file_unit, i, status

    call get_command_argument(1, url)
    call get_command_argument(2, text)
    open (newunit=file_unit, file=text, access="stream", action="read")
    inquire (file_unit, size=file_size)
    allocate (character(file_size) :: fields)
    read (file_unit) fields
    close (file_unit)
    if (file_size == 0) deallocate (fields)
    call get_command_argument(3, text)
    open (newunit=file_unit, file=text, access="stream")
    do i = 4, command_argument_count(), 2
      call get_command_argument(i, name)
      call get_command_argument(i + 1, text)
      if (name == "token") token = text
      if (name == "ca") ca = text
      if (name == "allow_plaintext") allow_plaintext = .true.
      if (name == "timeout") timeout = parse_real(text)
      if (name == "retry_for") retry_for = parse_real(text)
    end do

    stream = gs_open(url, fields, token, ca, allow_plaintext, timeout, retry_for)
    call print_status(stream, gs_status(stream))
    do
      flush (file_unit)
      flush (output_unit)
      read (*, *, iostat=status) name, argument
      if (status /= 0) exit
      select case (name)
      case ("float64")
        allocate (doubles(2, argument), source=0.0_real64)
        if (argument > 0) then
          status = gs_read(stream, doubles(1, :))  ! A non-contiguous section.
        else
          status = gs_read(stream, doubles(:, 1:argument))
        end if
        write (file_unit, pos=1) pack(doubles(1, :), .true.)
        deallocate (doubles)
      case ("float32")
        allocate (floats(argument), source=0.0_real32)
        status = gs_read(stream, floats)
        write (file_unit, pos=1) floats
        deallocate (floats)
      case ("seek")
        status = gs_seek(stream, argument)
      case ("checkpoint")
        print "(a, i0, 1x, a)", "0 ", gs_position(stream), gs_checkpoint(stream)
        cycle
      case ("layout")
        print "(*(i0, :, 1x))", 0, gs_position(stream), gs_end(stream), gs_value_size(stream), &
          gs_row_size(stream), gs_shape(stream)
        cycle
      end select
      flush (file_unit)
      call print_status(stream, status)
    end do
    call gs_close(stream)
    if (gs_seek(stream, 0) /= GS_INVALID) error stop "gs_seek on a closed stream did not return GS_INVALID"
    call gs_close(stream)
  end subroutine

  real function parse_real(text)
    character(*), intent(in) :: text
    read (text, *) parse_real
  end function

  subroutine print_status(stream, status)
    type(gs_stream), intent(in) :: stream
    integer, intent(in) :: status
    if (status /= gs_status(stream)) error stop "gs_status differs from the status that the call returned"
    print "(i0, 1x, i0, 1x, a)", status, gs_position(stream), gs_error(stream)
  end subroutine

end program

! langevin.py in Fortran. Kill it at any moment and run it again: the final state is bitwise identical.
!
! gfortran -O2 -ffp-contract=off clients/c/gaussstream.c clients/c/gaussstream_module.f90 examples/langevin.f90 \
!   -pthread -lcurl -lcrypto -o langevin
! ./langevin http://127.0.0.1:8765 state.bin
!
! Without -ffp-contract=off a compiler may fuse a product and a sum, which rounds once where Python rounds twice.
program langevin
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: output_unit
  use gaussstream
  implicit none

  interface
    integer(c_int) function rename_file(old, new) bind(c, name="rename")
      import
      character(kind=c_char), intent(in) :: old(*), new(*)
    end function
    type(c_ptr) function sha256(values, bytes, digest) bind(c, name="SHA256")
      import
      real(c_double), intent(in) :: values(*)
      integer(c_size_t), value :: bytes
      character(kind=c_char), intent(out) :: digest(32)
    end function
  end interface

  integer, parameter :: particle_count = 500, step_count = 100000, steps_per_save = 2000
  real(c_double), parameter :: dt = 1e-3_c_double, temperature = 0.25_c_double
  real(c_double) :: x(particle_count) = 0, increment(particle_count)
  character(1024) :: url, path, fields
  type(gs_stream) :: noise
  integer :: file, step
  logical :: has_saved_state

  if (command_argument_count() /= 2) error stop "usage: langevin URL STATE_FILE"
  call get_command_argument(1, url)
  call get_command_argument(2, path)
  inquire (file=path, exist=has_saved_state)
  if (has_saved_state) then
    open (newunit=file, file=path, access="stream", action="read")
    read (file) x, fields
    close (file)
  else
    write (fields, "(a, i0, a, es24.16, a, i0, a)") &
      '{"seed": 7, "shape": ', particle_count, ', "std": ', sqrt(2 * temperature * dt), ', "stop": ', step_count, '}'
  end if

  noise = gs_open(url, fields)
  if (gs_status(noise) /= GS_OK) error stop gs_error(noise)
  print "(a, i0)", "starting at step ", gs_position(noise)
  flush (output_unit)
  do step = int(gs_position(noise)) + 1, step_count
    if (gs_read(noise, increment) /= GS_OK) error stop gs_error(noise)
    x = x + ((x - (x * x) * x) * dt + increment)
    if (mod(step, steps_per_save) == 0) call save_state()
  end do
  call gs_close(noise)
  print "(a, f6.4, 2a)", "mean square ", sum(x * x) / particle_count, " digest ", format_digest()

contains

  ! The state and the checkpoint share one file, which is replaced atomically, so they are consistent.
  subroutine save_state()
    fields = gs_checkpoint(noise)
    open (newunit=file, file=trim(path) // ".part", access="stream", status="replace")
    write (file) x, fields
    close (file)
    if (rename_file(trim(path) // ".part" // c_null_char, trim(path) // c_null_char) /= 0) then
      error stop "cannot write STATE_FILE"
    end if
  end subroutine

  character(16) function format_digest()
    character(*), parameter :: hex = "0123456789abcdef"
    character(kind=c_char) :: digest(32)
    integer :: i, high, low
    if (.not. c_associated(sha256(x, c_sizeof(x), digest))) error stop "SHA256 returned a null pointer"
    do i = 1, 8
      high = ichar(digest(i)) / 16 + 1
      low = mod(ichar(digest(i)), 16) + 1
      format_digest(2 * i - 1:2 * i) = hex(high:high) // hex(low:low)
    end do
  end function

end program

! Usage: openmp URL. Two threads call gs_checkpoint and gs_error on their own streams, whose results differ in length.
! Prints each stream's checkpoint and error, and then the number of concurrent results that differed from them.
program openmp_strings
  use omp_lib
  use gaussstream
  implicit none
  integer, parameter :: ITERATION_COUNT = 5000
  character(1024) :: url, expected_checkpoints(2), expected_errors(2)
  type(gs_stream) :: streams(2)
  double precision :: partial_row(3)
  integer :: i, iteration, mismatch_count

  call get_command_argument(1, url)
  streams(1) = gs_open(url, '{"seed": 1, "shape": 2}')
  streams(2) = gs_open(url, '{"seed": 123456789, "stop": 10}')
  if (gs_read(streams(1), partial_row) /= GS_INVALID) error stop "gs_read accepted a partial row"
  if (gs_seek(streams(2), 11) /= GS_INVALID) error stop "gs_seek accepted a row past stop"
  do i = 1, 2
    expected_checkpoints(i) = gs_checkpoint(streams(i))
    expected_errors(i) = gs_error(streams(i))
    print "(a)", gs_checkpoint(streams(i)), gs_error(streams(i))
  end do

  mismatch_count = 0
  !$omp parallel num_threads(2) private(i, iteration) reduction(+:mismatch_count)
  if (omp_get_num_threads() /= 2) error stop "the test needs 2 threads"
  i = omp_get_thread_num() + 1
  ! The barrier is between each call and the use of its result, so a shared length is wrong even on one core.
  if (.not. is_equal(gs_checkpoint(streams(i)), wait_for_threads(), expected_checkpoints(i))) then
    mismatch_count = mismatch_count + 1
  end if
  if (.not. is_equal(gs_error(streams(i)), wait_for_threads(), expected_errors(i))) mismatch_count = mismatch_count + 1
  do iteration = 1, ITERATION_COUNT
    if (gs_checkpoint(streams(i)) /= expected_checkpoints(i)) mismatch_count = mismatch_count + 1
    if (gs_error(streams(i)) /= expected_errors(i)) mismatch_count = mismatch_count + 1
  end do
  call gs_close(streams(i))
  !$omp end parallel
  print "(i0)", mismatch_count

contains

  logical function wait_for_threads()
    !$omp barrier
    wait_for_threads = .true.
  end function

  logical function is_equal(actual, has_waited, expected)
    character(*), intent(in) :: actual, expected
    logical, intent(in) :: has_waited
    is_equal = has_waited .and. len(actual) == len_trim(expected) .and. actual == expected
  end function

end program

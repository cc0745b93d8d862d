! Reads a stream from a gaussstream server, through the C client. The names mean what they do in gaussstream.h.
module gaussstream
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: gs_open, gs_close, gs_read, gs_seek, gs_checkpoint, gs_error, gs_status
  public :: gs_position, gs_end, gs_row_size, gs_value_size, gs_shape

  integer, parameter, public :: GS_OK = 0, GS_INVALID = 1, GS_CONNECTION_FAILED = 2, GS_ACCESS_DENIED = 3, &
                                GS_PROTOCOL_ERROR = 4, GS_OUT_OF_MEMORY = 5

  integer, parameter :: MAX_AXES = 64, MAX_ERROR_LENGTH = 400
  character(*), parameter :: NOT_OPEN_MESSAGE = "the stream is not open"

  ! A copy refers to the same stream, so close only one of them.
  type, public :: gs_stream
    private
    type(c_ptr) :: handle = c_null_ptr
    ! row_strides(k) is the product of the first k extents of gs_shape. It is cached because reads check it.
    integer :: axis_count = 0
    integer(c_int64_t) :: row_strides(0:MAX_AXES) = 1
    ! An error that this module detected, which overrides the C client's. error_length is 0 if there is none.
    integer :: error_length = len(NOT_OPEN_MESSAGE)
    character(MAX_ERROR_LENGTH) :: error_message = NOT_OPEN_MESSAGE
  end type

  type, bind(c) :: c_options
    type(c_ptr) :: token = c_null_ptr
    type(c_ptr) :: ca = c_null_ptr
    integer(c_int) :: allow_plaintext = 0
    real(c_double) :: timeout = 0
    real(c_double) :: retry_for = 0
  end type

  ! Fills a scalar or an array of any rank, which must contain a whole number of rows and match gs_shape.
  interface gs_read
    module procedure read_doubles, read_floats
  end interface

  interface gs_seek
    module procedure seek_int64, seek_int32
  end interface

  interface
    type(c_ptr) function c_open(url, fields, options) bind(c, name="gs_open")
      import
      character(kind=c_char), intent(in) :: url(*), fields(*)
      type(c_options), intent(in) :: options
    end function
    subroutine c_close(s) bind(c, name="gs_close")
      import
      type(c_ptr), value :: s
    end subroutine
    integer(c_int) function c_read(s, out, rows) bind(c, name="gs_read")
      import
      type(c_ptr), value :: s, out
      integer(c_int64_t), value :: rows
    end function
    integer(c_int) function c_read_float(s, out, rows) bind(c, name="gs_read_float")
      import
      type(c_ptr), value :: s, out
      integer(c_int64_t), value :: rows
    end function
    integer(c_int) function c_seek(s, row) bind(c, name="gs_seek")
      import
      type(c_ptr), value :: s
      integer(c_int64_t), value :: row
    end function
    ! Declared pure for get_checkpoint_length. It writes only to the buffer that it returns, and is idempotent.
    pure type(c_ptr) function c_checkpoint(s) bind(c, name="gs_checkpoint")
      import
      type(c_ptr), value :: s
    end function
    pure type(c_ptr) function c_error(s) bind(c, name="gs_error")
      import
      type(c_ptr), value :: s
    end function
    pure integer(c_int) function c_status(s) bind(c, name="gs_status")
      import
      type(c_ptr), value :: s
    end function
    pure integer(c_int64_t) function c_position(s) bind(c, name="gs_position")
      import
      type(c_ptr), value :: s
    end function
    pure integer(c_int64_t) function c_end(s) bind(c, name="gs_end")
      import
      type(c_ptr), value :: s
    end function
    pure integer(c_int64_t) function c_row_size(s) bind(c, name="gs_row_size")
      import
      type(c_ptr), value :: s
    end function
    pure integer(c_int) function c_value_size(s) bind(c, name="gs_value_size")
      import
      type(c_ptr), value :: s
    end function
    pure integer(c_int) function c_ndim(s) bind(c, name="gs_ndim")
      import
      type(c_ptr), value :: s
    end function
    pure integer(c_int64_t) function c_shape(s, axis) bind(c, name="gs_shape")
      import
      type(c_ptr), value :: s
      integer(c_int), value :: axis
    end function
    pure integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! Trailing blanks are removed from every string. Check gs_status next.
  function gs_open(url, fields, token, ca, allow_plaintext, timeout, retry_for) result(s)
    character(*), intent(in) :: url
    character(*), intent(in), optional :: fields, token, ca
    logical, intent(in), optional :: allow_plaintext
    real, intent(in), optional :: timeout, retry_for
    type(gs_stream) :: s
    type(c_options) :: options
    character(:, c_char), allocatable, target :: c_fields, c_token, c_ca
    integer(c_int) :: axis

    c_fields = to_c_string("{}")
    if (present(fields)) c_fields = to_c_string(fields)
    if (present(token)) then
      c_token = to_c_string(token)
      options%token = c_loc(c_token)
    end if
    if (present(ca)) then
      c_ca = to_c_string(ca)
      options%ca = c_loc(c_ca)
    end if
    if (present(allow_plaintext)) options%allow_plaintext = merge(1, 0, allow_plaintext)
    ! In C, zero selects the default. Here a timeout of zero is rejected, and a retry_for of zero becomes the minimum.
    if (present(timeout)) options%timeout = merge(timeout, -1.0, timeout > 0)
    if (present(retry_for)) options%retry_for = real(retry_for, c_double) + 1e-300_c_double
    s%handle = c_open(to_c_string(url), c_fields, options)
    s%error_length = 0
    s%axis_count = c_ndim(s%handle)
    do axis = 1, s%axis_count
      s%row_strides(axis) = s%row_strides(axis - 1) * c_shape(s%handle, s%axis_count - axis)
    end do
  end function

  subroutine gs_close(s)
    type(gs_stream), intent(inout) :: s
    call c_close(s%handle)
    s = gs_stream()
  end subroutine

  integer function read_doubles(s, out) result(status)
    type(gs_stream), intent(inout) :: s
    real(c_double), intent(inout), contiguous, target :: out(..)
    integer(c_int64_t) :: rows
    status = count_rows(s, size(out, kind=c_int64_t), rows)
    if (status == GS_OK .and. rank(out) > 1) status = check_shape(s, out)
    if (status == GS_OK) status = c_read(s%handle, c_loc(out), rows)
  end function

  integer function read_floats(s, out) result(status)
    type(gs_stream), intent(inout) :: s
    real(c_float), intent(inout), contiguous, target :: out(..)
    integer(c_int64_t) :: rows
    status = count_rows(s, size(out, kind=c_int64_t), rows)
    if (status == GS_OK .and. rank(out) > 1) status = check_shape(s, out)
    if (status == GS_OK) status = c_read_float(s%handle, c_loc(out), rows)
  end function

  integer function count_rows(s, value_count, rows) result(status)
    type(gs_stream), intent(inout) :: s
    integer(c_int64_t), intent(in) :: value_count
    integer(c_int64_t), intent(out) :: rows
    integer(c_int64_t) :: row_size
    row_size = s%row_strides(s%axis_count)  ! 1 after a failed open, so the C client repeats its error.
    rows = value_count / row_size
    status = start_call(s)
    if (value_count < 0) then  ! gfortran reports a negative size for both cases.
      s%error_message = "out is an assumed-size array or an empty non-contiguous section; its size must be known"
      status = reject_call(s)
    else if (rows * row_size /= value_count) then
      write (s%error_message, "(2(a, i0))") "size(out) is ", value_count, &
                                            "; it must be a multiple of the row size, ", row_size
      status = reject_call(s)
    end if
  end function

  integer function check_shape(s, array) result(status)
    type(gs_stream), intent(inout) :: s
    type(*), intent(in) :: array(..)
    status = GS_OK
    if (matches_row_layout(s, array)) return
    s%error_message = "the array has shape " // trim(format_shape(shape(array, c_int64_t))) // &
                      "; its leading extents must be " // trim(format_shape(gs_shape(s))) // &
                      ", which is gs_shape(s), the stream's shape in reverse"
    status = reject_call(s)
  end function

  ! Whether the array's leading axes are the row's axes, either with some merged or with some split.
  ! Any other shape, such as the transpose, assigns values to the wrong subscripts.
  pure logical function matches_row_layout(s, array) result(matches)
    type(gs_stream), intent(in) :: s
    type(*), intent(in) :: array(..)
    integer(c_int64_t) :: array_strides(0:MAX_AXES), array_size, row_size
    integer :: axis

    array_strides(0) = 1
    do axis = 1, rank(array)
      array_strides(axis) = array_strides(axis - 1) * size(array, axis, c_int64_t)
    end do
    array_size = array_strides(rank(array))
    row_size = s%row_strides(s%axis_count)

    matches = .true.
    if (array_size == 0) return
    ! Merged: each stride of the array is a stride of the row, up to the end of the row or of the array.
    do axis = 0, rank(array)
      if (array_strides(axis) == row_size .or. array_strides(axis) == array_size) return
      if (all(s%row_strides(:s%axis_count) /= array_strides(axis))) exit
    end do
    ! Split: each stride of the row is a stride of the array.
    do axis = 1, s%axis_count
      if (all(array_strides(:rank(array)) /= s%row_strides(axis))) matches = .false.
    end do
  end function

  pure function format_shape(extents) result(text)
    integer(c_int64_t), intent(in) :: extents(:)
    character(MAX_ERROR_LENGTH) :: text
    write (text, '("(", *(i0, :, ", "))') extents
    text = trim(text) // ")"
  end function

  ! Sets s%error_message as the stream's current error.
  integer function reject_call(s) result(status)
    type(gs_stream), intent(inout) :: s
    s%error_length = len_trim(s%error_message)
    status = GS_INVALID
  end function

  integer function start_call(s) result(status)
    type(gs_stream), intent(inout) :: s
    status = GS_INVALID
    if (.not. c_associated(s%handle)) return
    s%error_length = 0
    status = GS_OK
  end function

  integer function seek_int64(s, row) result(status)
    type(gs_stream), intent(inout) :: s
    integer(c_int64_t), intent(in) :: row
    status = start_call(s)
    if (status == GS_OK) status = c_seek(s%handle, row)
  end function

  integer function seek_int32(s, row) result(status)
    type(gs_stream), intent(inout) :: s
    integer(c_int32_t), intent(in) :: row
    status = seek_int64(s, int(row, c_int64_t))
  end function

  ! Results have an explicit length from these two functions. gfortran stores the length of a deferred-length result
  ! in a static variable of the caller, which threads would share.
  pure integer function get_checkpoint_length(s) result(length)
    type(gs_stream), intent(in) :: s
    length = get_string_length(c_checkpoint(s%handle))
  end function

  pure integer function get_error_length(s) result(length)
    type(gs_stream), intent(in) :: s
    length = s%error_length
    if (length == 0) length = get_string_length(c_error(s%handle))
  end function

  ! Empty if the stream is not open.
  function gs_checkpoint(s) result(text)
    type(gs_stream), intent(in) :: s
    character(get_checkpoint_length(s)) :: text
    call copy_c_string(c_checkpoint(s%handle), text)
  end function

  ! Empty if the last open, read or seek succeeded.
  function gs_error(s) result(text)
    type(gs_stream), intent(in) :: s
    character(get_error_length(s)) :: text
    if (s%error_length > 0) then
      text = s%error_message
    else
      call copy_c_string(c_error(s%handle), text)
    end if
  end function

  pure integer function gs_status(s)
    type(gs_stream), intent(in) :: s
    gs_status = GS_INVALID
    if (s%error_length == 0) gs_status = c_status(s%handle)
  end function

  pure integer(c_int64_t) function gs_position(s)
    type(gs_stream), intent(in) :: s
    gs_position = c_position(s%handle)
  end function

  pure integer(c_int64_t) function gs_end(s)
    type(gs_stream), intent(in) :: s
    gs_end = c_end(s%handle)
  end function

  pure integer(c_int64_t) function gs_row_size(s)
    type(gs_stream), intent(in) :: s
    gs_row_size = c_row_size(s%handle)
  end function

  pure integer function gs_value_size(s)
    type(gs_stream), intent(in) :: s
    gs_value_size = c_value_size(s%handle)
  end function

  ! The shape of the Fortran array that stores one row, which is the stream's shape in reverse.
  pure function gs_shape(s) result(extents)
    type(gs_stream), intent(in) :: s
    integer(c_int64_t), allocatable :: extents(:)
    integer(c_int) :: axis
    extents = [(c_shape(s%handle, axis), axis = c_ndim(s%handle) - 1, 0, -1)]
  end function

  pure function to_c_string(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: to_c_string
    to_c_string = trim(text) // c_null_char
  end function

  pure integer function get_string_length(address) result(length)
    type(c_ptr), intent(in) :: address
    length = 0
    if (c_associated(address)) length = int(strlen(address))
  end function

  subroutine copy_c_string(address, text)
    type(c_ptr), intent(in) :: address
    character(*), intent(out) :: text
    character(kind=c_char), pointer :: characters(:)
    if (len(text) == 0) return
    call c_f_pointer(address, characters, [len(text)])
    text = transfer(characters, text)
  end subroutine

end module

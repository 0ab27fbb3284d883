! The part of oarlock/c_api.h that running a model takes.
module oarlock_c
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: oarlock_buffer, oarlock_load, oarlock_run, oarlock_free, oarlock_error, buffer_of
  public :: OARLOCK_OK

  integer(c_int), parameter :: OARLOCK_OK = 0
  integer(c_int32_t), parameter :: OARLOCK_FLOAT64 = 9
  integer, parameter :: OARLOCK_MAX_RANK = 16

  type, bind(c) :: oarlock_buffer
    type(c_ptr) :: data = c_null_ptr
    integer(c_size_t) :: capacity = 0
    integer(c_size_t) :: size = 0
    integer(c_int32_t) :: dtype = 0
    integer(c_int32_t) :: rank = 0
    integer(c_int64_t) :: shape(OARLOCK_MAX_RANK) = 0
  end type

  interface
    ! The path ends with c_null_char.
    integer(c_int) function oarlock_load(path, model) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: model
    end function

    integer(c_int) function oarlock_run(model, inputs, input_count, outputs, output_count, threads) bind(c)
      import
      type(c_ptr), value :: model
      type(oarlock_buffer), intent(in) :: inputs(*)
      type(oarlock_buffer), intent(inout) :: outputs(*)
      integer(c_size_t), value :: input_count, output_count
      integer(c_int), value :: threads
    end function

    subroutine oarlock_free(model) bind(c)
      import
      type(c_ptr), value :: model
    end subroutine

    type(c_ptr) function oarlock_last_error() bind(c)
      import
    end function

    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! Describes an array without copying it. Fortran is column-major, so the model sees its axes in
  ! reverse: values(features, batch) is [batch, features].
  type(oarlock_buffer) function buffer_of(values) result(buffer)
    real(c_double), pointer, contiguous, intent(in) :: values(:, :)

    buffer%data = c_loc(values)
    buffer%capacity = size(values, kind=c_size_t) * c_sizeof(0.0_c_double)
    buffer%dtype = OARLOCK_FLOAT64
    buffer%rank = 2
    buffer%shape(1:2) = [size(values, 2), size(values, 1)]
  end function

  ! The cause of this thread's latest failure.
  function oarlock_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(oarlock_last_error(), letters, [strlen(oarlock_last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

end module

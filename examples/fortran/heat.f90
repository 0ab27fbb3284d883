! Heat flows through a rod whose conductivity, a function of temperature, is a trained net.
!
!   python train.py conductivity
!   cmake -S . -B build -DCMAKE_PREFIX_PATH=/where/oarlock/is/installed && cmake --build build
!   build/heat conductivity
program heat
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use oarlock_c
  implicit none

  integer, parameter :: cells = 20, steps = 4000
  real(c_double), parameter :: dx = 1.0_c_double / cells, dt = 0.2_c_double * dx**2
  real(c_double) :: u(0:cells), flux(cells)
  real(c_double), target :: temperature(1, cells), conductivity(1, cells)
  type(oarlock_buffer) :: inputs(1), outputs(1)
  type(c_ptr) :: model
  character(4096) :: path
  integer :: step

  call get_command_argument(1, path)
  call check(oarlock_load(trim(path)//c_null_char, model))
  inputs(1) = buffer_of(temperature)
  outputs(1) = buffer_of(conductivity)

  u = 0
  u(cells) = 1
  do step = 1, steps
    temperature(1, :) = (u(1:) + u(:cells - 1)) / 2
    call check(oarlock_run(model, inputs, 1_c_size_t, outputs, 1_c_size_t, threads=1))
    flux = -conductivity(1, :) * (u(1:) - u(:cells - 1)) / dx
    u(1:cells - 1) = u(1:cells - 1) - dt * (flux(2:) - flux(:cells - 1)) / dx
  end do
  call oarlock_free(model)
  print '(f10.6)', u

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status

    if (status == OARLOCK_OK) return
    write (error_unit, '(a)') oarlock_error()
    stop 1
  end subroutine

end program
